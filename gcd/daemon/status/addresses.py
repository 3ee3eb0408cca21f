"""An object's name in the page's links. Unlike the name that is shown, it is exact."""

from urllib.parse import quote, unquote

from gcd.core.model.refs import Ref
from gcd.daemon.status.filters import BadQueryError


def address_of(ref: Ref) -> str:
    parts = (ref.kind, ref.namespace, ref.name)
    return "/".join(quote(part, safe="", errors="surrogatepass") for part in parts if part)


def parse_address(address: str) -> Ref:
    try:
        parts = [unquote(part, errors="surrogatepass") for part in address.split("/")]
    except UnicodeDecodeError:
        parts = []
    # A link may come from anyone, and its kind leads an argument of a command that is shown.
    if len(parts) not in (2, 3) or not all(parts) or not parts[0][0].isalpha():
        raise BadQueryError("object must be KIND/NAME or KIND/NAMESPACE/NAME")
    return Ref(parts[0], parts[1] if len(parts) == 3 else "", parts[-1])
