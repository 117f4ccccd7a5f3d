"""A campaign record's checksum detects corruption."""

import numpy as np

import segmentation as sg
from tests.support.messages import raises_code


def test_load_campaign_rejects_a_flipped_bit(sample, model):
    campaign = sg.freeze(model.with_control(20).apply(sample.head(100)))
    data = campaign.to_json()
    assert sg.load_campaign(data).key == campaign.key
    rng = np.random.default_rng(0)
    for byte_index in rng.integers(len(data), size=300):
        corrupted = bytearray(data)
        corrupted[byte_index] ^= 1 << rng.integers(8)
        with raises_code("invalid_campaign_record"):
            sg.load_campaign(bytes(corrupted))
