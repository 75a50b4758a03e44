import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.InvalidConfigurationException;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses settings as managed services do. A topic's name says which rules it is under. */
public class ManagedPolicy implements CreateTopicPolicy, AlterConfigPolicy {
    private static final Set<String> LISTED =
        Set.of("cleanup.policy", "max.message.bytes", "retention.bytes", "retention.ms");

    @Override
    public void validate(AlterConfigPolicy.RequestMetadata request) {
        request.configs().forEach((name, value) -> check(request.resource().name(), name, value));
    }

    @Override
    public void validate(CreateTopicPolicy.RequestMetadata request) {
        request.configs().forEach((name, value) -> check(request.topic(), name, value));
    }

    private static void check(String topic, String name, String value) {
        if (topic.startsWith("listed-") && !LISTED.contains(name)) {
            throw new InvalidConfigurationException(name + " cannot be set here");
        }
        if (topic.startsWith("bounded-") && name.equals("segment.bytes")
                && Long.parseLong(value) < 52428800) {
            throw new PolicyViolationException("segment.bytes is too small");
        }
        if (topic.startsWith("uncompacted-") && value.equals("compact")) {
            throw new PolicyViolationException("there is no compaction here");
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
