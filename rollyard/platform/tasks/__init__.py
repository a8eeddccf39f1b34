"""One folder for each built-in task. `core.task.built_in_task` finds it by its name."""
