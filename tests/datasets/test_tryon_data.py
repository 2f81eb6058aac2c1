import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import folder_of, photo
from PIL import Image
from scipy import ndimage

from viewbench.core.errors import ViewbenchError
from viewbench.core.seeds import rng
from viewbench.datasets.tryon.figures import Person, Pose, draw
from viewbench.datasets.tryon.garments import make_garment
from viewbench.datasets.tryon.generated import Figures, GeneratedSet
from viewbench.datasets.tryon.keypoints import AT_REST, mirrored, pose_difference, read_pose, with_hips
from viewbench.datasets.tryon.layouts import beside, open_set, read_list, split_pairs
from viewbench.datasets.tryon.photos import Product
from viewbench.datasets.tryon.preprocessing import GREY, Square, kept_pixels, prepare


def figure(seed, garment=None, size=96):
    return draw(Person.drawn(rng(seed)), Pose.drawn(rng(seed, "pose")), garment or make_garment(rng(seed), size), size)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    GeneratedSet(Figures(train=5, validation=2, test=3), 64, root := tmp_path_factory.mktemp("figures")).write()
    return root


@pytest.fixture
def folder(generated, tmp_path):
    return shutil.copytree(generated, tmp_path / "set")


@pytest.mark.parametrize("seed", range(12))
def test_nothing_of_the_old_garment_leaks(seed):
    """Also not through the soft outline, or through shrinking."""
    garment = make_garment(rng(seed), 96)
    other = replace(garment, fabric=1 - garment.fabric, sleeve_colour=None)
    first, second = (prepare(figure(seed, each), figure(99), None, 40).pictures for each in (garment, other))
    assert (first["person"] != second["person"]).mean() > 0.05
    assert np.array_equal(first["agnostic"], second["agnostic"])


def test_a_bare_forearm_is_not_kept_beside_the_other_hand():
    folded = Pose(upper_arms=(0.1, 0.1), forearms=(-1.5, -1.4))
    shown = draw(Person.drawn(rng(0)), folded, replace(make_garment(rng(0), 128), sleeve=0.4), 128)
    for label, (elbow, wrist) in ((15, shown.pose[3:5, :2]), (14, shown.pose[6:8, :2])):
        places = np.argwhere(kept_pixels(shown) & (shown.parse == label))[:, ::-1] + 0.5
        assert ((places - wrist) @ (wrist - elbow)).min() >= 0


def test_head_hands_and_lower_body_are_kept_and_the_rest_of_the_box_is_grey():
    shown = draw(Person.drawn(rng(0)), Pose(), replace(make_garment(rng(0), 128), sleeve=0.5), 128)
    agnostic = prepare(shown, shown, None, 128).pictures["agnostic"]
    (nose, neck, _, elbow, wrist), hip = shown.pose[:5, :2], shown.pose[8, :2]
    for (x, y), kept in (
        (nose, True), (wrist + 0.2 * (wrist - elbow), True), (hip + (0, 12), True), ((1, 1), True),
        (neck, False), ((elbow + wrist) / 2, False), (nose + (22, 0), False),
    ):  # fmt: skip
        assert (agnostic[int(y), int(x)] == (shown.rgb[int(y), int(x)] if kept else GREY)).all()


def test_joints_lie_on_their_parts_and_arms_cross_the_body():
    crossing = 0
    for seed in range(30):
        shown = figure(seed, replace(make_garment(rng(seed), 96), sleeve=0.4))
        for joint, labels in ((0, {13, 14, 15}), (4, {14, 15}), (7, {14})):
            x, y, found = shown.pose[joint]
            assert not found or shown.parse[int(y), int(x)] in labels
        crossing += any(shown.pose[2, 0] < shown.pose[wrist, 0] < shown.pose[5, 0] for wrist in (4, 7))
    assert 12 < crossing < 30


def test_a_tall_photo_and_its_pose_are_padded_alike():
    picture, square = np.zeros((40, 30, 3), np.uint8), Square(40, 30)
    picture[10:12, 20:22] = 255
    x, y, _ = square.pose(np.array([[21, 11, 1]]))[0]
    assert np.array(ndimage.center_of_mass(square.picture(picture, 80)[..., 0])) + 0.5 == pytest.approx(
        (80 * y, 80 * x)
    )
    assert np.array_equal(square.undo(square.picture(picture, 40)), picture)
    assert not square.pose(np.zeros((1, 3))).any()


def test_pose_difference_ignores_place_and_size():
    moved = AT_REST * (0.5, 0.5, 1) + (0.2, 0.1, 0)
    assert pose_difference(moved, AT_REST) == pytest.approx(0, abs=1e-6)
    assert pose_difference(AT_REST * (-1, -1, 1), AT_REST) == pytest.approx(2)
    assert pose_difference(0 * AT_REST, AT_REST) is None
    assert mirrored(AT_REST) == pytest.approx(AT_REST)


def test_missing_hips_are_put_below_the_shoulders():
    cropped = AT_REST.copy()
    cropped[[8, 11]] = 0
    assert with_hips(cropped) == pytest.approx(AT_REST, abs=0.002)


def test_a_white_garment_on_white_is_found_round_its_print(tmp_path):
    shot = np.full((96, 72, 3), 255, np.uint8)
    shot[16:80, 16:56], shot[40:48, 32:40] = 250, 0
    assert Product(folder_of(tmp_path, {"a": shot}) / "a.png").read().garment.sum() == pytest.approx(64 * 40, rel=0.1)


def test_swapped_outfits_have_their_truth_and_splits_share_nothing(generated):
    splits = split_pairs(open_set(generated, "worn"), "unpaired", 9)
    assert {name: len(pairs) for name, pairs in splits.items()} == {"train": 10, "validation": 2, "test": 6}
    outfits = [{f.picture.stem[:5] for p in pairs for f in (p.person, p.garment)} for pairs in splits.values()]
    assert sum(map(len, outfits)) == len(set.union(*outfits)) == 10
    person, pose = Person.drawn(rng(0, "person", "test", 0)), Pose.drawn(rng(0, "pose", "test", 0, 0))
    expected, pair = draw(person, pose, make_garment(rng(0, "garment", "test", 1), 64), 64), splits["test"][0].read(64)
    assert np.abs(pair.pictures["truth"] - expected.rgb.astype(int)).mean() < 1.5
    assert np.array_equal(pair.pictures["truth_mask"] > 127, expected.garment)
    assert pair.poses[0] == pytest.approx(expected.pose / (64, 64, 1), abs=1e-3)


def test_no_photo_is_the_fabric_of_two_splits(tmp_path):
    greys = folder_of(tmp_path / "photos", {str(k): np.full((9, 12, 3), 30 * k, np.uint8) for k in range(1, 8)})
    figures = GeneratedSet(Figures(train=9, validation=2, test=2, photos=str(greys)), 32, tmp_path)
    used = [{figures._garment(split, k).fabric.max() for k in range(count)} for split, count in figures.counts.items()]
    assert sum(map(len, used)) == len(set.union(*used)) == 7
    with pytest.raises(ViewbenchError, match="holds 7 photos"):
        GeneratedSet(Figures(photos=str(greys)), 32, tmp_path).write()


def test_viton_hd_as_it_is_downloaded(generated, folder):
    """The other spellings, no further lists or truths, and a training list that swaps garments."""
    clean = open_set(generated, "product").listed("test", "paired")[0].read(64)
    for split in ("train", "test"):
        (folder / split / "image-parse-v3").rename(folder / split / "image-parse")
        (folder / split / "openpose_json").rename(folder / split / "openpose-json")
    for name in ("validation_pairs.txt", "train_poses.txt"):
        (folder / name).unlink()
    shutil.rmtree(folder / "test/truth")
    splits = split_pairs(source := open_set(folder, "product"), "unpaired", 9)
    assert all(each.person.picture.stem == each.garment.picture.stem for each in splits["train"])
    assert (len(splits["train"]), len(splits["validation"]), splits["test"][0].truth) == (8, 2, None)
    pair = source.listed("test", "paired")[0].read(64)
    assert all(np.array_equal(pair.pictures[name], picture) for name, picture in clean.pictures.items())
    flat = draw(Person.drawn(rng(0, "person", "test", 0)), Pose(), make_garment(rng(0, "garment", "test", 0), 64), 64)
    assert pair.poses[1, [1, 2, 5, 8, 11]] == pytest.approx(flat.pose[[1, 2, 5, 8, 11]] / (64, 64, 1), abs=0.04)
    with pytest.raises(ViewbenchError, match="two photos of each outfit"):
        open_set(folder, "worn").training()
    with pytest.raises(ViewbenchError, match="give the answer away"):
        open_set(folder, "worn").listed("test", "paired")


def test_dresscode_gives_what_viton_hd_does(generated, tmp_path):
    atr = np.zeros(20, np.uint8)
    atr[[2, 5, 9, 10, 13, 14, 15]] = 2, 4, 6, 14, 11, 14, 15
    for name in ("images", "label_maps", "keypoints"):
        (tmp_path / "upper_body" / name).mkdir(parents=True)
    pairs, root = open_set(generated, "product").listed("test", "paired"), tmp_path / "upper_body"
    for item, files in enumerate(pairs):
        shown = files.person.read()
        shutil.copy(files.person.picture, root / f"images/{item}_0.jpg")
        shutil.copy(files.garment.picture, root / f"images/{item}_1.jpg")
        Image.fromarray(atr[shown.parse]).convert("P").save(root / f"label_maps/{item}_4.png")
        joints = [[6.0 * x, 8.0 * y, 0.9, 0] if found else [-1, -1, 0, -1] for x, y, found in shown.pose.tolist()]
        (root / f"keypoints/{item}_2.json").write_text(json.dumps({"keypoints": joints}))
    (root / "train_pairs.txt").write_text("0_0.jpg\t0_1.jpg\n1_0.jpg\t1_1.jpg\n")
    (root / "test_pairs_paired.txt").write_text("2_0.jpg\t2_1.jpg\n")
    (root / "test_pairs_unpaired.txt").write_text("2_0.jpg\t0_1.jpg\n")
    [files] = split_pairs(open_set(tmp_path, "product"), "paired", 5)["test"]
    ours, theirs = files.read(64), pairs[2].read(64)
    assert ours.poses == pytest.approx(theirs.poses, abs=1e-5)
    assert np.array_equal(ours.pictures["agnostic"], theirs.pictures["agnostic"])
    assert (ours.pictures["garment_mask"] != theirs.pictures["garment_mask"]).mean() < 0.02  # it had no mask
    assert split_pairs(open_set(root, "product"), "unpaired", 5)["test"][0].truth is None
    assert (beside(files.person.picture), beside(files.garment.picture)) == (files.person, files.garment)


def test_openpose_files_with_gaps_crowds_and_nobody(tmp_path):
    def read(*people):
        (file := tmp_path / "pose.json").write_text(json.dumps({"people": [{"pose_keypoints_2d": p} for p in people]}))
        return read_pose(file, 300, 400)

    body = np.array([[10 + joint, 50, 0.8] for joint in range(25)])
    body[3] = 0
    pose = read((body * (2, 2, 0.1)).ravel().tolist(), body.ravel().tolist())
    assert pose[[1, 3, 8, 17]].tolist() == [[11, 50, 1], [0, 0, 0], [19, 50, 1], [28, 50, 1]]
    assert read(body[:18].ravel().tolist())[8].tolist() == [18, 50, 1]
    assert not read().any()
    assert not read([]).any()
    for joints, message in ((body[:17], "has 17 joints"), (body / (400, 400, 1), "not in the pixels")):
        with pytest.raises(ViewbenchError, match=message):
            read(joints.ravel().tolist())


@pytest.mark.parametrize(
    "text", ["a.jpg b.jpg", "\ufeffa.jpg\tb.JPG \r\n\r\n", "a,b\na.jpg b.jpg\n", "image/a.jpg cloth\\b.jpg"]
)
def test_pair_lists_as_people_save_them(tmp_path, text):
    (file := tmp_path / "pairs.txt").write_bytes(text.encode())
    assert read_list(file) == [("a", "b")]


def test_what_is_wrong_with_a_set_is_named(folder, tmp_path):
    files = open_set(folder, "worn").listed("test", "unpaired")[0]
    for change, message in (
        (lambda image: image.convert("RGB"), "holds colours"),
        (lambda image: image.crop((0, 0, 48, 64)), "another shape"),
        (lambda image: Image.new("L", image.size, 255), "has the label 255"),
    ):
        change(Image.open(files.garment.parse)).save(files.person.parse)
        with pytest.raises(ViewbenchError, match=message):
            files.read(32)
    joints = json.loads(files.garment.pose.read_text())["people"][0]["pose_keypoints_2d"]
    files.garment.pose.write_text(json.dumps({"people": [{"pose_keypoints_2d": [each / 3 for each in joints]}]}))
    with pytest.raises(ViewbenchError, match="of another size"):
        files.garment.read()
    files.person.pose.unlink()
    with pytest.raises(ViewbenchError, match="no file for '00000_00_keypoints'"):
        open_set(folder, "worn").listed("test", "unpaired")
    with pytest.raises(ViewbenchError, match="needs a mask"):
        Product(folder_of(tmp_path, {"busy": photo(0)}) / "busy.png").read()
