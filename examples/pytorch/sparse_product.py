"""A 3x9 CSR matrix times the flattened outer product of two vectors: their cross product."""

import common
import gauntlet.torch
import torch


def run(setting: common.Setting) -> dict[str, float]:
    csr = torch.sparse_csr_tensor(
        crow_indices=[0, 2, 4, 6],
        col_indices=[5, 7, 2, 6, 1, 3],
        values=[1.0, -1.0, -1.0, 1.0, 1.0, -1.0],
        size=(3, 9),
        device=setting.device,
        check_invariants=True,
    )
    # The one change, since Dynamo refuses a sparse tensor before any back end sees it.
    matrix = gauntlet.torch.SparseMatrix(csr)

    @torch.compile(backend="gauntlet", fullgraph=True, options=setting.options)
    def cross(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return matrix @ torch.einsum("i...,j...->ij...", x, y).flatten(0, 1)

    torch.manual_seed(0)
    errors = []
    for shape in ([3], [3, 2**20 if setting.is_full_size else 100]):
        x, y = torch.randn(2, *shape, device=setting.device)
        errors.append(common.error_of(cross(x, y), torch.linalg.cross(x, y, dim=0)))
    return {"error": max(errors)}


if __name__ == "__main__":
    common.main(run, __doc__)
