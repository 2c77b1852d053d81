"""The steps of the shift check that work from joints and board corners."""
