"""What docs/cluster.md tells an operator to do, read from the page itself."""

import argparse
import re
import subprocess

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from deploy.processes import ROOT

PAGE = ROOT / "docs/cluster.md"
RESOURCES = {
    "Topic": ResourceType.TOPIC,
    "Group": ResourceType.GROUP,
    "TransactionalId": ResourceType.TRANSACTIONAL_ID,
    "Cluster": ResourceType.BROKER,
}


def example(language, containing):
    blocks = re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (block,) = [block for block in blocks if containing in block]
    return block


def recipe(prefix):
    """The arguments of each call that the shell script makes of kafka-topics.sh."""
    script = example("sh", "kafka-topics.sh").replace("kafka-topics.sh", "echo")
    script = "HOSTS=hosts\n" + script.replace("viewkeel", prefix)
    calls = subprocess.run(["sh", "-euc", script], check=True, capture_output=True, text=True)
    parser = argparse.ArgumentParser()
    parser.add_argument("--create", action="store_true", required=True)
    for flag in ("--bootstrap-server", "--topic"):
        parser.add_argument(flag, required=True)
    for flag in ("--partitions", "--replication-factor"):
        parser.add_argument(flag, type=int, required=True)
    parser.add_argument("--config", action="append", type=lambda pair: pair.split("="))
    return [parser.parse_args(call.split()) for call in calls.stdout.splitlines()]


def acls(title, user, prefix):
    """Those of the role or task with this title."""
    rows = re.findall(rf"^\|(.*)\| ({'|'.join(RESOURCES)}) \|(.*)\|(.*)\|$", PAGE.read_text(), re.M)
    found, current = [], None
    for first, resource, names, operations in rows:
        current = first.replace("`", "").strip() or current
        if current == title:
            found += [
                allow(user, resource, name.replace("viewkeel", prefix), operation)
                for name in re.findall("`(.*?)`", names)
                for operation in re.findall(r"\w+", operations)
            ]
    assert found, f"the page has no role {title}"
    return found


def allow(user, resource, name, operation):
    return AclBinding(
        RESOURCES[resource],
        name.removesuffix("*"),
        ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
        f"User:{user}",
        "*",
        AclOperation[re.sub("(?<=.)(?=[A-Z])", "_", operation).upper()],
        AclPermissionType.ALLOW,
    )
