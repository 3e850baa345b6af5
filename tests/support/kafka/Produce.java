import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Sends the lines of stdin in one transaction. Arguments: ADDRESS TOPIC CODEC commit|abort. */
public class Produce {
    public static void main(String[] args) throws Exception {
        Map<String, Object> config = Map.of(
            "bootstrap.servers", args[0],
            "compression.type", args[2],
            "transactional.id", UUID.randomUUID().toString());
        // Latin-1 maps every byte to itself, so lines arrive unchanged whatever their encoding.
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.ISO_8859_1));
        var bytes = new ByteArraySerializer();
        try (var producer = new KafkaProducer<>(config, bytes, bytes)) {
            producer.initTransactions();
            producer.beginTransaction();
            var sent = new ArrayList<Future<?>>();
            for (String line; (line = lines.readLine()) != null; ) {
                byte[] value = line.getBytes(StandardCharsets.ISO_8859_1);
                sent.add(producer.send(new ProducerRecord<>(args[1], value)));
            }
            // An abort drops unsent records, and the aborted ones have to be in the log.
            producer.flush();
            for (var record : sent) {
                record.get();
            }
            if (args[3].equals("abort")) {
                producer.abortTransaction();
            } else {
                producer.commitTransaction();
            }
        }
        // The broker writes the end markers after it answers. Taking over the id waits for them.
        try (var successor = new KafkaProducer<>(config, bytes, bytes)) {
            successor.initTransactions();
        }
    }
}
