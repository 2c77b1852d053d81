"""Many episodes and many stations: selecting, copying, freezing, recalling and rejudging."""
