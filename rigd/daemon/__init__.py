"""The station's processes, and the messages between them."""
