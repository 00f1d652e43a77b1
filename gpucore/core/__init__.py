"""CORE-clustering itself: the control logic that every back end shares."""
