"""The other side of each workload. A peer runs in a process of its own, reports its figures, and
leaves a case folder with its weights, inputs and outputs for `gauntlet check`."""
