import pytest

from viewkeel import BatchClusterer, ViewClusterer


@pytest.fixture(params=[BatchClusterer, ViewClusterer], ids=["batches", "views"])
def clusterer(request):
    return request.param
