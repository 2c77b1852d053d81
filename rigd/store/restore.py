from rigd.store.rejudge import restore

__all__ = ["restore"]
