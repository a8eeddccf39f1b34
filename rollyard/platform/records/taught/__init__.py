"""T and B records of scenes in which the truth is known and a teacher can take over."""
