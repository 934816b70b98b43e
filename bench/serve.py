"""One runtime on one ONNX model, in a process of its own. `imported.py` starts it."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from lap import megabytes, microseconds

THREADS, REQUESTS = 4, 1000


def with_irc(path):
    import irc

    return irc.compile(irc.load(path)).main


def with_ort(path):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    return lambda **feed: session.run(None, feed)[0]


def with_openvino(path):
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    return lambda **feed: request.infer(feed, share_inputs=True, share_outputs=True)[0]


RUNTIMES = {"irc": with_irc, "ORT": with_ort, "OpenVINO": with_openvino}


def inputs(model, shape):
    rng = np.random.default_rng(0)
    if model.startswith("resnet18"):
        return {"images": rng.standard_normal((*shape, 3, 224, 224), np.float32)}
    ids = {"input_ids": rng.integers(30_000, size=shape)}
    if model == "distilgpt2":
        return ids
    return ids | {"attention_mask": np.ones(shape, int), "token_type_ids": np.zeros(shape, int)}


def one_shape(run, feed, seconds, results_file):
    result = run(**feed)
    first_result, memory = time.time(), {"now": megabytes("VmRSS"), "peak": megabytes("VmHWM")}
    np.save(results_file, result)
    return {"us": microseconds(lambda: run(**feed), seconds), "first": first_result, **memory}


def many_shapes(run, model):
    """Serves the same requests twice, and times the second round."""
    rng = np.random.default_rng(0)
    shapes = zip(rng.integers(1, 9, REQUESTS), rng.integers(3, 257, REQUESTS), strict=True)
    feeds, memory = [inputs(model, shape) for shape in shapes], []

    def answer(feed):
        run(**feed)
        memory.append(megabytes("VmRSS"))

    with ThreadPoolExecutor(THREADS) as pool:
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            list(pool.map(answer, feeds))
            seconds.append(time.perf_counter() - start)
    eighths = [max(part) for part in np.array_split(memory, 8)]
    return {"seconds": seconds, "memory": eighths, "compiles": getattr(run, "compile_count", None)}


def main(runtime, folder, model, shape, seconds, results_file):
    run = RUNTIMES[runtime](f"{folder}/{model}.onnx")
    if shape:
        feed = inputs(model, tuple(map(int, shape.split("x"))))
        print(json.dumps(one_shape(run, feed, float(seconds), results_file)))
    else:
        print(json.dumps(many_shapes(run, model)))


if __name__ == "__main__":
    main(*sys.argv[1:])
