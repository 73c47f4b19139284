"""What worker processes run: `run(settings, files)` in each module gives a task's answers."""
