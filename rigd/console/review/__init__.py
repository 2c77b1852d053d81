"""Review: episodes and their labels. It needs a store, and no daemon."""
