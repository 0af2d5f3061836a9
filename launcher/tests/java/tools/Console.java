// Does to a VM what JConsole and VisualVM do, and attaches an agent. The arguments are its pid and the agent's jar.

import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.tools.attach.*;
import java.lang.management.*;
import java.util.*;
import javax.management.*;
import javax.management.remote.*;

public class Console {
    static void readEveryAttribute(MBeanServerConnection beans) throws Exception {
        for (ObjectName bean : beans.queryNames(null, null)) {
            for (MBeanAttributeInfo attribute : beans.getMBeanInfo(bean).getAttributes()) {
                try {
                    if (attribute.isReadable()) beans.getAttribute(bean, attribute.getName());
                } catch (JMException | JMRuntimeException e) {
                    // The specification lets a VM decline some, such as a threshold for eden.
                    if (!(e.getCause() instanceof UnsupportedOperationException)) System.out.println(bean + " " + attribute.getName() + ": " + e);
                }
            }
        }
    }

    static void inspect(MBeanServerConnection beans) throws Exception {
        readEveryAttribute(beans);
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(beans, ThreadMXBean.class);
        System.out.println(Arrays.stream(threads.getThreadInfo(threads.findDeadlockedThreads())).map(ThreadInfo::getThreadName).sorted().toList());
        ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        String histogram = (String) beans.invoke(commands, "gcClassHistogram", new Object[] {new String[0]}, new String[] {String[].class.getName()});
        System.out.println(histogram.lines().filter(line -> line.endsWith(" Patient$Specimen")).findAny().get().trim().split(" +")[1]);
        System.out.println("commands write files: " + Arrays.stream(beans.getMBeanInfo(commands).getOperations()).anyMatch(it -> it.getName().equals("gcHeapDump")));
        ManagementFactory.getPlatformMXBean(beans, HotSpotDiagnosticMXBean.class).dumpHeap("bean.hprof", true);
    }

    public static void main(String[] args) throws Exception {
        VirtualMachine vm = VirtualMachine.attach(args[0]);
        System.out.println(vm.getSystemProperties().get("java.vm.name"));
        try (JMXConnector connector = JMXConnectorFactory.connect(new JMXServiceURL(vm.startLocalManagementAgent()))) {
            inspect(connector.getMBeanServerConnection());
        }
        vm.loadAgent(args[1], "Patient$Label");
        try {
            vm.loadAgent("absent.jar");
        } catch (AgentLoadException refused) {
            System.out.println(refused.getMessage());
        }
        vm.detach();
    }
}
