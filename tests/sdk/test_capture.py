import numpy as np
import pytest
from PIL import Image

import sonoedge

SHARES = (0.17, 0.24, 0.63, 0.5)


@pytest.fixture(scope="module")
def embedded():
    return sonoedge.load(threads=1)


def test_its_crops_get_the_answer_that_the_original_gets(embedded):
    capture = sonoedge.Capture(embedded, "gallbladder", lambda: sonoedge.SAMPLE)
    box = np.multiply(SHARES, capture.image.size * 2).tolist()
    crops, reasons = capture.cut(box)
    wanted = embedded.predict(sonoedge.find_scan(sonoedge.SAMPLE), box)
    assert (embedded.predict(crops).probabilities, reasons) == (wanted.probabilities, [])
    assert capture.cut([200, 200, 12, 12]) == ([], ["too_small"])


@pytest.mark.parametrize("source", ["photo", "export"])
def test_a_turn_is_a_quarter_clockwise(embedded, source):
    original = sonoedge.SAMPLE if source == "photo" else sonoedge.find_scan(sonoedge.SAMPLE).image.resize((160, 120))
    given, turned = (sonoedge.Capture(embedded, "gallbladder", lambda: original, turns=turns) for turns in (0, 1))
    pictures = given.image.rotate(-90, expand=True), turned.image
    small = [np.ravel(picture.convert("L").resize((16, 16), Image.BOX)) for picture in pictures]
    assert (turned.scan.source, np.corrcoef(small)[0, 1] > 0.7) == (source, True)


def test_a_cut_video_is_refused_before_a_hosts_decoder_sees_it(tmp_path):
    whole = b"\0\0\0\x10ftypmp42\0\0\0\0\0\0\0\x08moov" + b"\0\0\0\x48mdat" + b"x" * 64
    (tmp_path / "whole").write_bytes(whole)
    (tmp_path / "cut").write_bytes(whole[:-20])
    assert (sonoedge.file_kind(tmp_path / "whole"), sonoedge.file_kind(sonoedge.SAMPLE)) == ("video", "other")
    with pytest.raises(sonoedge.InputError, match="cut short"):
        sonoedge.file_kind(tmp_path / "cut")
    with pytest.raises(sonoedge.InputError, match="limit"):
        sonoedge.frame_times(700)
