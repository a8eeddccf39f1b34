import pytest
from s3_server import free_ports

import rollyard


def test_a_working_dir_past_rays_limit_is_refused_before_anything_is_sent(tmp_path):
    for name in (".git/pack", "weights/model.safetensors"):
        (tmp_path / name).parent.mkdir()
        with (tmp_path / name).open("wb") as file:
            file.truncate(101 << 20)
    nobody = f"http://127.0.0.1:{free_ports(1)[0]}"
    config = rollyard.SubmitConfig(address=nobody, entrypoint=["doctor"], working_dir=tmp_path)
    with pytest.raises(rollyard.RollyardError, match=r"100 MiB.* in weights\. List .*\.rayignore"):
        rollyard.submit(config)

    (tmp_path / ".rayignore").write_text("weights\n")
    with pytest.raises(rollyard.RollyardError, match="Cannot reach"):
        rollyard.submit(config)
