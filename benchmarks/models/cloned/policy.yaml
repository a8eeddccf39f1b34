{"arguments": {"weights": "benchmarks/models/cloned/weights.safetensors", "device": "cpu"}}
