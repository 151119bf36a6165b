"""Running a plan on some parts. The results of different parts add up or merge."""
