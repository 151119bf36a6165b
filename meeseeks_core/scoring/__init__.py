"""Scores: how alike each person is to some chosen people. It needs the extra `scores`."""
