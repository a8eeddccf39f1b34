"""The Zarr replay buffers of diffusion_policy and UMI."""
