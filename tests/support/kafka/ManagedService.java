import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Broker plug-ins that do what a managed service does. */
public class ManagedService {
    /** A topic whose name starts with "managed-" may have no setting but its cleanup policy. */
    public static class Policy implements CreateTopicPolicy {
        public void validate(RequestMetadata topic) {
            for (String name : topic.configs().keySet()) {
                if (topic.topic().startsWith("managed-") && !name.equals("cleanup.policy")) {
                    throw new PolicyViolationException(name + " cannot be set here");
                }
            }
        }

        public void configure(Map<String, ?> settings) {}

        public void close() {}
    }

    /** Takes the tests' own tokens, and those of MSK's form that name the tests' made-up key. */
    public static class Tokens implements AuthenticateCallbackHandler {
        public void handle(Callback[] callbacks) {
            for (Callback callback : callbacks) {
                if (callback instanceof OAuthBearerValidatorCallback asked) {
                    if (asked.tokenValue().startsWith("issued-") || isForMsk(asked.tokenValue())) {
                        asked.token(new Token(asked.tokenValue()));
                    } else {
                        asked.error("invalid_token", null, null);
                    }
                } else if (callback instanceof OAuthBearerExtensionsValidatorCallback asked) {
                    String cluster = asked.inputExtensions().map().get("logicalCluster");
                    if (cluster != null && !cluster.equals("lkc-1")) {
                        asked.error("logicalCluster", "no such cluster");
                    }
                }
            }
        }

        static boolean isForMsk(String token) {
            try {
                String url = new String(Base64.getUrlDecoder().decode(token), StandardCharsets.UTF_8);
                return url.contains("Action=kafka-cluster%3AConnect")
                    && url.contains("X-Amz-Credential=MADEUPKEY%2F")
                    && url.contains("%2Feu-north-1%2Fkafka-cluster%2F");
            } catch (IllegalArgumentException notBase64) {
                return false;
            }
        }

        public void configure(Map<String, ?> settings, String name, List<AppConfigurationEntry> jaas) {}

        public void close() {}
    }

    record Token(String value) implements OAuthBearerToken {
        public Set<String> scope() { return Set.of(); }

        public long lifetimeMs() { return System.currentTimeMillis() + 3_600_000; }

        public String principalName() { return "learner"; }

        public Long startTimeMs() { return null; }
    }
}
