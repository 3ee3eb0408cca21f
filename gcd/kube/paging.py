"""Choosing a page's `limit` so that its answer stays small. The server bounds only the count."""

from dataclasses import dataclass

MAX_PAGE_BYTES = 8 * 2**20
AIMED_BYTES = 2 * 2**20  # decoding a page stops every thread, and takes 5 to 10 times its size


@dataclass
class PageSize:
    """What has been learned of one kind, in one form."""

    most: int = 0  # items in a page; 0 until a page has been large

    def limit(self, asked: int) -> int:
        """0 means no limit."""
        return min(asked, self.most) if asked and self.most else asked or self.most

    def overflowed(self, limit: int, beginning: bytes) -> int:
        """Learn from the beginning of an answer that was given up. Return a smaller limit."""
        fitting = beginning.count(b'"resourceVersion":') * AIMED_BYTES // len(beginning)
        self.most = max(1, min(fitting, limit // 2) if limit else fitting)
        return self.most

    def fitted(self, items: int, size: int) -> None:
        """Learn from a page. The limit grows back in steps, since large objects come in runs."""
        if items > self.most == 1:  # the server can't page, so trying a higher limit is a waste
            return
        if items and (size > AIMED_BYTES or items == self.most):
            fitting = max(1, items * AIMED_BYTES // size)
            self.most = min(fitting, 2 * self.most or fitting)
