"""ONNX Runtime as a user's class, with faults in how it keeps a cache."""

import json
import os

import onnxruntime as ort


class Logged:
    """Writes down each step's inputs and greedy token."""

    def compile(self, model):
        session = ort.InferenceSession(model)
        self.steps = 0

        def run(inputs):
            outputs = session.run(None, self.changed(inputs))
            self.steps += 1
            if "STEP_LOG" in os.environ:
                entry = {name: value.tolist() for name, value in inputs.items()}
                entry |= {"token": int(outputs[0][0, -1].argmax()), "present": outputs[1].tolist()}
                with open(os.environ["STEP_LOG"], "a") as log:
                    print(json.dumps(entry), file=log)
            return outputs

        return run

    def changed(self, inputs):
        return inputs


class GoesStale(Logged):
    """From step 3 on, the second layer's newest cached value is the one before it."""

    def changed(self, inputs):
        if self.steps < 3:
            return inputs
        cache = inputs["past_key_values.1.value"].copy()
        cache[:, :, -1] = cache[:, :, -2]
        return inputs | {"past_key_values.1.value": cache}
