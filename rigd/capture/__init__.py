"""A worker's job: from a device's samples to stamped, encoded, journalled rows."""
