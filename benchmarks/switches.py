"""In a finished workspace: does the trained model draw the view and the domain that its labels ask for?

Each test object is generated with the labels in a random order. A picture obeys if, of the object's twelve true
pictures, it is nearest to one of the domain that was asked for; and then, within that domain, to that view.
"""

import numpy as np
import torch

from viewbench.datasets.sixview import COLOUR, SixViews, list_view_folders
from viewbench.geometry.cameras import VIEWS
from viewbench.models.multiview.loading import load_model
from viewbench.pipelines import layout
from viewbench.pipelines.params import read_params

params, random, hits = read_params(layout.PARAMS), np.random.default_rng(0), []
model = load_model(layout.MODELS / str(params.seeds[0]) / "cross_domain")
for folder in list_view_folders(layout.TRUTH / "views").values():
    truth, domains, views = SixViews.read(folder).over_white(), random.permutation(2), random.permutation(6)
    front, generator = torch.from_numpy(truth[COLOUR, 0]), torch.Generator().manual_seed(0)
    made = model(front, params.multiview.sampling, generator, domains=domains.tolist(), views=[VIEWS[v] for v in views])
    for row, column in np.ndindex(2, 6):
        errors = np.square(truth - made[row, column].numpy()).mean((2, 3, 4))
        hits.append((errors.min(1).argmin() == domains[row], errors[domains[row]].argmin() == views[column]))
domain, view = np.mean(hits, 0)
print(f"Of {len(hits)} pictures, {domain:.1%} show the domain asked for (chance: 50%), and {view:.1%} the view (16.7%)")
