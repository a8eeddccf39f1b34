"""What reads a prompt: the compact network, or a pretrained VLM."""
