"""The region that Claude Code's variables give a cloud."""

import re
from collections.abc import Mapping

from contextguru.agent_setup.aws import region_of
from proxy.errors import Refused
from proxy.routes.aws_signing import REGION
from proxy.routes.vertex import host_of


def vertex_region(environ: Mapping[str, str]) -> str:
    return environ.get("CLOUD_ML_REGION") or "us-east5"


def region_fault(route: str, environ: Mapping[str, str]) -> str:
    """Why no host can be named for the region, if so. A gateway may have regions of its own."""
    if route in ("bedrock", "mantle") and not re.fullmatch(REGION, region := region_of(environ)):
        return f"{region!a} is no AWS region. Set AWS_REGION to one such as us-east-1"
    if route == "vertex":
        try:
            host_of(region := vertex_region(environ))
        except Refused:
            return f"{region!a} is no Vertex region. Set CLOUD_ML_REGION to global, us, eu or one such as us-east5"
    return ""
