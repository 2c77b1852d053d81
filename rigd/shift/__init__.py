"""The shift, its check and the operator's controls. Nothing here reads a clock."""
