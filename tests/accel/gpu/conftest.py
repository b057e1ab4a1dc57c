import pytest
from gpu_matrix import device_or_skip


@pytest.fixture(params=["opencl", "cuda", "vulkan"])
def gpu(request):
    return device_or_skip(request.param)
