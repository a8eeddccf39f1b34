"""`--renderer warp`: many worlds' views in one batch of rays.

mujoco-warp's renderer is not used. It takes one model for a whole batch, and it ignores a light's
colour and a geom's colour under a material, of which both looks are made.

In a kernel, a variable that a loop changes must begin as `float(...)` or `int(...)`.
"""
