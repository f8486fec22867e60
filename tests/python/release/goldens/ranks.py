"""Lets one pinned case stand for all the ranks of a job."""

from released_loaders import digest, loader


class AllRanks:
    """Has a loader for each rank. `save` turns the list of their states into what all of them load."""

    def __init__(self, source, world_size, save=list, **options):
        self._loaders = [loader(source, shard=(rank, world_size), **options) for rank in range(world_size)]
        self._save = save

    def __iter__(self):
        for batches in zip(*self._loaders, strict=True):
            yield [digest(batch) for batch in batches]

    def state_dict(self):
        return self._save([each.state_dict() for each in self._loaders])

    def load_state_dict(self, state):
        for each in self._loaders:
            each.load_state_dict(state)
