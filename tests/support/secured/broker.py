"""A broker as a careful operator runs one: TLS, logins, ACLs and a policy for new topics."""

import subprocess
from pathlib import Path

from deploy.kafka.broker import Broker, fetch_jars
from deploy.processes import LOOPBACK, free_ports

POLICY = Path(__file__).with_name("ManagedPolicy.java")
USER, PASSWORD = "root", "local-test-password"
REAUTHENTICATE_SECONDS = 3
# Each listener's name and protocol. MUTUAL wants a certificate from the client.
LISTENERS = {
    "PLAINTEXT": "PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SASL": "SASL_PLAINTEXT",
    "SASLTLS": "SASL_SSL",
}
_MODULES = "org.apache.kafka.common.security"


class SecuredBroker(Broker):
    """Whoever gives no name, and `USER`, may do anything. Any other name needs ACLs.

    `USER` logs in with PLAIN. Any name can with OAUTHBEARER, as the subject of an unsigned token.
    """

    def __init__(self, folder):
        ports = dict(zip(LISTENERS, free_ports(len(LISTENERS)), strict=True))
        self.servers = {name: f"{LOOPBACK}:{port}" for name, port in ports.items()}
        self.keystore, self.ca = folder / "keystore.p12", folder / "ca.pem"
        self._classes = folder
        self._make_certificate()
        super().__init__(ports["PLAINTEXT"], properties=self._security())

    def login(self, user):
        """The `[kafka]` table for the SASL listener."""
        return {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "OAUTHBEARER",
            "enable.sasl.oauthbearer.unsecure.jwt": "true",
            "sasl.oauthbearer.config": f"principal={user}",
        }

    def format_storage(self):
        """The tool would not find the policy, so that is added afterwards."""
        super().format_storage()
        # Debian's JRE has no `javac` program, but it has the compiler.
        javac = ["java", "--module", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
        (clients_jar,) = fetch_jars().glob("kafka-clients-*.jar")
        subprocess.run([*javac, "-cp", clients_jar, "-d", self._classes, POLICY], check=True)
        self.command[self.command.index("-cp") + 1] += f":{self._classes}"
        with self.config_path.open("a") as config:
            for action in ("create.topic", "alter.config"):
                config.write(f"{action}.policy.class.name={POLICY.stem}\n")

    def _make_certificate(self):
        keytool = ["keytool", "-keystore", self.keystore, "-storepass", PASSWORD]
        subject = ["-dname", "CN=local", "-ext", f"SAN=ip:{LOOPBACK}"]
        for words in (
            ["-genkeypair", "-keyalg", "EC", *subject],
            ["-exportcert", "-rfc", "-file", self.ca],
        ):
            subprocess.run([*keytool, *words], check=True, capture_output=True)

    def _security(self):
        properties = {
            "listeners": ",".join(f"{name}://{at}" for name, at in self.servers.items()),
            "listener.security.protocol.map": ",".join(map(":".join, LISTENERS.items())),
            "controller.quorum.voters": f"1@{self.servers['CONTROLLER']}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{USER};User:CN=local",
            "auto.create.topics.enable": "false",
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": self.keystore,
            "ssl.keystore.password": PASSWORD,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca,
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
            "listener.name.sasltls.oauthbearer.connections.max.reauth.ms": (
                1000 * REAUTHENTICATE_SECONDS
            ),
        }
        for listener in ("sasl", "sasltls"):
            properties[f"listener.name.{listener}.plain.sasl.jaas.config"] = (
                f'{_MODULES}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            )
            properties[f"listener.name.{listener}.oauthbearer.sasl.jaas.config"] = (
                f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            )
        return properties
