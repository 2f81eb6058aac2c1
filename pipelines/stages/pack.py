"""At the model's resolution: pack the training views into arrays, and set the test objects' truth apart."""

from functools import partial

from viewbench.core.errors import ViewbenchError
from viewbench.core.files import atomic_folder
from viewbench.datasets.packed import pack_part, write_pack_index
from viewbench.datasets.renderings import INDEX, first_of_each, of_split, read_index
from viewbench.datasets.truth import write_truth
from viewbench.pipelines import layout
from viewbench.pipelines.stages.context import Stage
from viewbench.pipelines.stages.spreading import make_parts, publish_parts


def pack(stage: Stage) -> None:
    size, fill = int(stage.value("multiview.model.resolution")), stage.value("multiview.model.fill")
    stage.start(layout.SPLIT / INDEX)
    renderings = read_index(layout.SPLIT)[1]
    train, tests = of_split(renderings, "train"), first_of_each(of_split(renderings, "test"))
    if len({each.camera for each in tests.values()}) > 1:
        raise ViewbenchError("some test objects are orthographic and some in perspective; see objects.test_folder")
    parts = make_parts(
        stage, len(train), lambda rows: partial(pack_part, [train[r] for r in rows], size, fill), "packing"
    )
    with atomic_folder(layout.PACKED) as out:
        write_pack_index(out, train, publish_parts(parts, out))
    with atomic_folder(layout.TRUTH) as out:
        write_truth(tests, size, out)
