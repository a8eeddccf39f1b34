"""An external multimodal model as a policy."""
