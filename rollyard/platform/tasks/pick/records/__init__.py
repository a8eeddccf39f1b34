"""The labels that a restored scene and the teacher give."""
