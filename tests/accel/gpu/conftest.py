import pytest
from gpu_matrix import device_or_skip

from accel.registry import GPUS


@pytest.fixture(params=list(GPUS))
def gpu(request):
    return device_or_skip(request.param)
