"""Mounted at /api/."""

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from dashboard.api.root import api, error


@csrf_exempt
def _unknown(request: HttpRequest) -> HttpResponse:
    return error(404, "no such route; /api/docs lists them")


urlpatterns = [path("", api.urls), re_path("", _unknown)]
