"""The state machine: shifts, their checks, takes and task cards. Nothing here reads a clock."""
