"""A simulated rig on the wall clock, behind the calls that the real drivers make."""
