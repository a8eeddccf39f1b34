"""Ray Train workers that believe in GPUs. As in CUDA, each thread begins on device 0."""

import threading

from ray.train.v2._internal.execution.callback import WorkerGroupCallback


class Pretence(WorkerGroupCallback):
    def before_init_train_context(self, workers):
        import ray

        ray.get([each.execute_async(_pretend) for each in workers])
        return {}


def _pretend():
    import torch

    thread, join = threading.local(), torch.distributed.init_process_group
    torch.cuda.set_device = lambda index: setattr(thread, "device", index)
    torch.cuda.current_device = lambda: getattr(thread, "device", 0)
    torch.distributed.init_process_group = lambda _, **options: join("gloo", **options)
