import re

from tests.support.agent import Agent, bash, long_log
from tests.support.product import Product


def test_under_runserver_a_superuser_reads_requests_components_and_text_with_a_password(provider):
    env = {"DJANGO_SUPERUSER_PASSWORD": "long enough 42"}
    flags = "--dashboard", "--dashboard-content", "--preset", "economy"
    with Product(*flags, upstream=provider.url, env=env, server="daphne") as product:
        made = product.run("context-guru", "createsuperuser", "--noinput", "--email", "me@example.com")
        assert made.returncode == 0, made.stderr
        agent, http = Agent(provider, product.url), product.http
        agent.turn(bash("./build"))
        agent.answer("<script>first line</script>\n" + long_log(2000))
        agent.turn()
        newest = product.wait_for("/api/requests", lambda page: page["total"] == 2)["requests"][0]["id"]

        def sign_in(password):
            http.get("/admin/login/")
            form = {"username": "me@example.com", "password": password, "next": "/admin/"}
            return http.post("/admin/login/", data=form | {"csrfmiddlewaretoken": http.cookies["csrftoken"]})

        assert (sign_in("wrong").status_code, http.get("/admin/").status_code) == (200, 302)
        assert sign_in("long enough 42").status_code == 302
        page = http.get(f"/admin/dashboard/request/{newest}/change/").text
        assert ("collapse" in page, "&lt;script&gt;first line" in page) == (True, True)
        for table in ("request", "requestcomponent", "requestcontent"):
            assert f"/admin/dashboard/{table}/" in http.get("/admin/").text
            link = re.search(rf"/admin/dashboard/{table}/\d+/change/", http.get(f"/admin/dashboard/{table}/").text)
            assert http.get(link[0]).status_code == 200
        passed_on = http.get("/admin/", headers={"x-forwarded-for": "203.0.113.9"}, follow_redirects=True)
        assert passed_on.status_code == 403
        # The same data directory can go on as a hosted service's.
        (product.home / "upstreams.yaml").write_text(
            f"upstreams: [{{name: main, dialect: anthropic, base_url: '{provider.url}'}}]"
        )
        product.env["UPSTREAMS"] = "upstreams.yaml"
        assert product.run("context-guru", "signincode", "me@example.com").stdout.startswith("Enter")
