"""Parses the command line. Its --help text explains the method."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from .catalog import CASES, LOADERS
from .job import RECIPES

DESCRIPTION = """\
Measures Stoker and each installed peer in turn, on the same cores.
scripts/bench/peers --install installs the peers under build/peers (several GB).
scripts/bench/peers --install-baseline COMMIT builds another commit of Stoker to run beside this one."""

METHOD = """\
the work:
  An antialiased random resized crop to 224, a flip and normalising to float32 CHW, shuffled, in full
  batches of 64 with labels. Python receives every batch and does nothing with it. Each run's last batch is
  checked for shape, type and plausible values. The notes under the tables give each loader's set-up and
  where it does less work. Conversions to a peer's own format are made beforehand, off the clock.

cases:
  first       The first epoch, with Stoker's cache directory empty and the files in the page cache.
  later       The epochs after it, in the same process. Stoker uses the index that it has built.
  cached      The same with Stoker's cache option. It faces the peers' later epochs, and the -raw loaders,
              which read pixels that were decoded beforehand.
  validation  The first epoch of a resize to 256 and a centre crop to 224, in order. The last batch's mean
              distance from Pillow's is given in levels of 255.
  memory      The PSS of the trainer and all its descendants, daemon and ring included, less the trainer's
              own after its imports and before it opens the loader. It is the highest of five readings in
              the second epoch, each with one batch held and the prefetch queue full. Mappings of the
              dataset are left out, as page cache. A second figure adds shared memory that is open but not
              mapped, which PSS misses. The ratios are to the leaner of torch's two set-ups.
  cold        The first epoch after posix_fadvise has dropped the files from the page cache. Directory
              entries stay, and so do a disk's or a hypervisor's caches. It runs only when asked for.

other recipes, which run only when asked for, and are timed in later epochs:
  randaugment   The standard work, with torchvision's default RandAugment before normalising and random
                erasing after it, and then mixup in the workers. Albumentations has no RandAugment, so it
                chooses two of its own transforms that do the same.
  dino          Two bicubic views of 224 and eight of 96, with flips, colour jitter, greyscale, a blur of 9
                taps and solarizing, at DINO's probabilities. An image counts once.
  segmentation  A random resized crop to 512, a flip and normalising, with a palette PNG's mask as int64, in
                batches of 16. The masks are made from the photos' coarse colours.
  detection     Scale jitter from 0.1 to 2, a padded crop to 1024, a flip and normalising, with 7 random
                boxes for each image in a COCO file, in batches of 8.

timing:
  Each run is a fresh process, pinned to as many cores as there are workers, and Stoker's has a daemon and
  a cache directory of its own. A round runs every loader once, in an order that rotates. Ratios are taken
  within a round, to that round's fastest peer. The tables give the median and range over the rounds.

  Start-up lasts from opening the loader, after the imports, until one batch for each worker has arrived.
  It is shown apart, and a first epoch is timed from there, over a multiple of that many batches. Only the
  cold case includes it, since a loader may read ahead while it opens. Later epochs are timed from the first
  epoch's last batch on, their boundaries included. The trainer never pauses, so no loader fills its
  prefetch queue off the clock. CPU time is the user and system time of all the run's processes over the
  same span. Give each worker 30 batches an epoch or more.

The exit code is 1 if a run failed."""


def _positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


def parse() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        prog="scripts/bench/peers",
        description=DESCRIPTION,
        epilog=METHOD,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("folder", type=Path, help="has a folder of images for each class")
    add(
        "--distinct",
        type=_positive,
        metavar="N",
        help="use N copies of the folder's JPEGs, each with a comment of its own. Stoker keys its index and "
        "cache by content, so duplicate files would flatter it",
    )
    add(
        "--loaders",
        nargs="+",
        choices=LOADERS,
        default=list(LOADERS),
        metavar="NAME",
        help=", ".join(LOADERS),
    )
    usual = [case for case in CASES if case not in ("cold", *RECIPES)]
    add(
        "--cases",
        nargs="+",
        choices=CASES,
        default=usual,
        metavar="CASE",
        help="default: all but cold and the other recipes",
    )
    add("--cold", action="store_true", help="add the cold case")
    add("--rounds", type=_positive, default=5, metavar="N", help="default: 5")
    add(
        "--workers",
        type=_positive,
        default=cores,
        metavar="N",
        help="and cores (default: all that are usable)",
    )
    add("--later-epochs", type=_positive, default=2, metavar="N", help="timed after the first (default: 2)")
    add("--cache", default="8GiB", metavar="SIZE", help="Stoker's, in the cached case (default: 8GiB)")
    add("--timeout", type=_positive, default=1800, metavar="SECONDS", help="for one run (default: 1800)")
    add("--json", type=Path, metavar="FILE", help="write every round's figures")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the rates")

    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    if options.workers > cores:
        parser.error(f"--workers is {options.workers}, but only {cores} cores are usable")
    for output in (options.json, options.chart):
        if output and (output.is_dir() or not output.parent.is_dir()):
            parser.error(f"cannot write {output}: name a file in a folder that exists")
    options.cases = [case for case in CASES if case in options.cases or (case == "cold" and options.cold)]
    options.loaders = [name for name in LOADERS if name in options.loaders]
    return options
