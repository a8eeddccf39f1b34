"""Ray placement and lifetime around plain classes."""
