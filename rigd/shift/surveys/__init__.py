"""The slow steps of the shift check, which the surveyor's process carries out."""
