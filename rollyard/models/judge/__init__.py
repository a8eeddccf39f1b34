"""The model that scores video where there is no simulator to ask."""
