import com.sun.management.*;
import java.lang.management.*;
import java.util.concurrent.*;
import javax.management.*;
import javax.management.openmbean.CompositeData;

/** Prints what the beans announce about a collection and about a pool's thresholds. */
public class Notifications {
    static byte[] held;

    public static void main(String[] args) throws Exception {
        BlockingQueue<Notification> collections = new LinkedBlockingQueue<>(), thresholds = new LinkedBlockingQueue<>();
        var full = (com.sun.management.GarbageCollectorMXBean) ManagementFactory.getGarbageCollectorMXBeans().get(1);
        ((NotificationEmitter) full).addNotificationListener((notification, __) -> collections.add(notification), null, null);
        var memory = (NotificationEmitter) ManagementFactory.getMemoryMXBean();
        memory.addNotificationListener((notification, __) -> thresholds.add(notification), null, null);
        MemoryPoolMXBean old = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getName().equals("Tenured Gen")).findAny().orElseThrow();
        old.setUsageThreshold(8 << 20);
        old.setCollectionUsageThreshold(8 << 20);
        held = new byte[10 << 20];
        System.gc();

        var info = GarbageCollectionNotificationInfo.from((CompositeData) collections.take().getUserData());
        System.out.println(info.getGcName() + ", " + info.getGcAction() + ", " + info.getGcCause());
        System.out.println(info.getGcInfo().getMemoryUsageAfterGc().get("Tenured Gen").getUsed() > held.length);
        System.out.println(full.getLastGcInfo().getId() == info.getGcInfo().getId());
        System.out.println(thresholds.take().getType() + "\n" + thresholds.take().getType());
        var diagnostics = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        for (String flag : new String[] {"UseSerialGC", "ParallelGCThreads", "NewRatio"}) {
            System.out.println(flag + " " + diagnostics.getVMOption(flag).getOrigin());
        }
    }
}
