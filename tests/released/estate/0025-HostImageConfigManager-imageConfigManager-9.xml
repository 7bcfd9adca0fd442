<ObjectContent xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><obj type="HostImageConfigManager">imageConfigManager-9</obj></ObjectContent>
