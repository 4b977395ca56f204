import java.io.File;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** Runs HDFS and YARN in the working directory until killed, and leaves the clients' settings in conf/. */
public class MiniCluster {
    public static void main(String[] arguments) throws Exception {
        // Otherwise HDFS's threads keep the JVM alive after a failed start.
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Configuration settings = new YarnConfiguration();
        for (String host : List.of("yarn.resourcemanager.hostname", "yarn.resourcemanager.bind-host",
                "yarn.nodemanager.hostname", "yarn.nodemanager.bind-host")) {
            settings.set(host, "127.0.0.1");
        }
        // A developer's disk may well be over 90% full, at which YARN stops using a node.
        settings.setBoolean("yarn.nodemanager.disk-health-checker.enable", false);
        settings.setFloat("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", 100);
        settings.setFloat("yarn.scheduler.capacity.maximum-am-resource-percent", 1);
        settings.set("yarn.scheduler.capacity.root.queues", "default");
        settings.setInt("yarn.scheduler.capacity.root.default.capacity", 100);
        settings.setInt("yarn.minicluster.yarn.nodemanager.resource.memory-mb", 8192);

        MiniDFSCluster hdfs = new MiniDFSCluster.Builder(settings, new File("hdfs").getAbsoluteFile()).build();
        hdfs.waitActive();
        MiniYARNCluster yarn = new MiniYARNCluster("yarn", 1, 1, 1);
        yarn.init(settings);
        yarn.start();
        yarn.waitForNodeManagersToConnect(60_000);

        Configuration client = new Configuration(false);
        for (String key : List.of("fs.defaultFS", "dfs.replication", "yarn.resourcemanager.address",
                "yarn.resourcemanager.scheduler.address", "yarn.resourcemanager.webapp.address")) {
            client.set(key, yarn.getConfig().get(key));
        }
        Path folder = Files.createDirectory(Path.of("conf"));
        // Each part's defaults override core-site.xml, so each needs a file of its own.
        for (String name : List.of("core-site.xml", "hdfs-site.xml", "yarn-site.xml")) {
            try (OutputStream file = Files.newOutputStream(folder.resolve(name))) {
                client.writeXml(file);
            }
        }
        Files.writeString(Path.of("ready"), hdfs.getURI().toString());
        Thread.currentThread().join();
    }
}
