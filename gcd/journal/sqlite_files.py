"""Noticing what others do to a journal's files. SQLite goes on writing to those it has open."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class File:
    inode: int = 0  # 0 if there is no such file
    size: int = 0
    modified: int = 0

    @classmethod
    def at(cls, path: Path | str) -> "File":
        try:
            found = os.stat(path)
        except FileNotFoundError:
            return cls()
        return cls(found.st_ino, found.st_size, found.st_mtime_ns)


@dataclass(frozen=True)
class Files:
    """The database, its write-ahead log and the log's index, at one moment."""

    database: File = File()
    wal: File = File()
    shm: File = File()

    @classmethod
    def at(cls, path: Path) -> "Files":
        return cls(File.at(path), File.at(f"{path}-wal"), File.at(f"{path}-shm"))

    @property
    def inodes(self) -> tuple[int, int, int]:
        return self.database.inode, self.wal.inode, self.shm.inode

    def changed_since(self, earlier: "Files") -> bool:
        """Whether they may have been cut or overwritten. Another writer's commits look the same."""
        return self.database != earlier.database or self.wal.size < earlier.wal.size

    def remove_log(self, path: Path) -> None:
        """Remove this log if it is still there, or SQLite would apply it to the next database."""
        for suffix, file in (("-wal", self.wal), ("-shm", self.shm)):
            if file.inode and File.at(f"{path}{suffix}").inode == file.inode:
                os.unlink(f"{path}{suffix}")
