from tests.docs.test_manual import examples


def test_the_example_runs():
    (example,) = examples("docs/method.md", "python")
    exec(example, {})
