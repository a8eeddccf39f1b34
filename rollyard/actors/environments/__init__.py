"""What each kind of `--env` stands for: enough to plan a job, and to open its world in a worker."""
