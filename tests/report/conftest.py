"""Every test also fails on a console message, or a request to anywhere else."""

import pytest
from browser import Browser


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser):
    yield browser
    assert browser.complaints() == []
