"""The arm, its kinematics and Sys0."""
