import pytest

pytestmark = pytest.mark.browser


def test_swagger_page_sends_request_and_loads_only_local_assets(new_page, site):
    page, requested = new_page(), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/api/docs")
    page.click("[data-path='/api/people'] >> nth=0")
    page.click("text=Try it out")
    page.click("text=Execute")
    page.wait_for_selector("text=Вячеслав")
    assert all(url.startswith((site, "data:")) for url in requested)
